"""Checking that a TFLite model is all integers, and all operations that the Edge TPU maps."""

from typing import Any

from ai_edge_litert import schema_py_generated as schema

from haulcam.errors import HaulcamError

# Coral's list, without those that map only under conditions we cannot check.
EDGE_TPU_OPERATIONS = frozenset({
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED",
    "LOGISTIC", "MAX_POOL_2D", "MAXIMUM", "MEAN", "MINIMUM", "MUL", "PAD", "QUANTIZE", "RELU",
    "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "STRIDED_SLICE", "SUB",
})  # fmt: skip
INTEGER_TYPES = (schema.TensorType.INT8, schema.TensorType.UINT8, schema.TensorType.INT32)
NAMES: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}


def operation_name(code: Any) -> str:
    """The name of an entry in a model's table of operations."""
    return NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def unmapped_operations(content: bytes) -> list[str]:
    """The model's operations that a Coral cannot run."""
    codes = schema.ModelT.InitFromPackedBuf(content).operatorCodes
    return sorted(set(map(operation_name, codes)) - EDGE_TPU_OPERATIONS)


def check_operations(content: bytes, edge_tpu: bool = True) -> None:
    """Refuse a model with floats in it, or one for the `edge_tpu` that it cannot run whole."""
    if edge_tpu and (unmapped := unmapped_operations(content)):
        raise HaulcamError(f"the Edge TPU does not map {', '.join(unmapped)}")
    graphs = schema.ModelT.InitFromPackedBuf(content).subgraphs
    if any(tensor.type not in INTEGER_TYPES for graph in graphs for tensor in graph.tensors):
        raise HaulcamError("the converted model still has floating-point tensors")

"""Checking that a TFLite model is all integers, and all operations that the Edge TPU maps."""

from ai_edge_litert import schema_py_generated as schema

from haulcam.errors import HaulcamError

# Coral's list, without those that map only under conditions we cannot check.
EDGE_TPU_OPERATIONS = frozenset({
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED",
    "LOGISTIC", "MAX_POOL_2D", "MAXIMUM", "MEAN", "MINIMUM", "MUL", "PAD", "QUANTIZE", "RELU",
    "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR",
})  # fmt: skip
INTEGER_TYPES = (schema.TensorType.INT8, schema.TensorType.UINT8, schema.TensorType.INT32)


def check_operations(content: bytes) -> None:
    """Refuse a model that a Coral could not run whole."""
    model = schema.ModelT.InitFromPackedBuf(content)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    used = {names[max(op.builtinCode, op.deprecatedBuiltinCode)] for op in model.operatorCodes}
    if unmapped := used - EDGE_TPU_OPERATIONS:
        raise HaulcamError(f"the Edge TPU does not map {', '.join(sorted(unmapped))}")
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    if any(tensor.type not in INTEGER_TYPES for tensor in tensors):
        raise HaulcamError("the converted model still has floating-point tensors")

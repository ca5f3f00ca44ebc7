"""The `net` profile: inspecting netting for damage with a camera that moves."""

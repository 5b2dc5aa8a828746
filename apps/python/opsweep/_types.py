"""opsweep's element types, by the names that NumPy, ml_dtypes and PyTorch share. Any other is a block format."""

ARRAY_TYPE_NAMES = {
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e5m2": "float8_e5m2",
    "s32": "int32",
    "qasymm8": "uint8",
    "qasymm8_signed": "int8",
    "qasymm16": "uint16",
    "qsymm16": "int16",
}
_OWN_NAMES = {theirs: ours for ours, theirs in ARRAY_TYPE_NAMES.items()} | {"half": "f16"}


def type_name(dtype: object) -> str:
    """Takes one of opsweep's names, or a type of NumPy's or PyTorch's."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").strip().lower()
    return _OWN_NAMES.get(name, name)

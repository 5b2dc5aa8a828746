""".npy files as NumPy writes them. A reshape hands back exactly what was read."""

import numpy as np
import pytest

REFERENCE = ("--input", "x.npy", "--output", "y.npy", "--backend", "reference")
BLOCK = np.arange(24).reshape(2, 3, 4) * 5 + 1


def read_back(opsweep, array, version=None):
    with open(opsweep.folder / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    shape = "x".join(map(str, array.shape)) or "scalar"
    opsweep("eval", "reshape", "--shape", shape, "--out-shape", shape, "--qinfo", "1:0", *REFERENCE)
    found = np.load(opsweep.folder / "y.npy")
    assert found.shape == array.shape and found.dtype == array.dtype.newbyteorder("<")
    np.testing.assert_array_equal(found, array)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", ">f2", "<i4", ">i4", "u1", "i1", "<u2", ">u2", "<i2", ">i2"])
@pytest.mark.parametrize("order", "CF")
def test_types_and_orders(opsweep, dtype, order):
    read_back(opsweep, BLOCK.astype(dtype, order=order))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(opsweep, version):
    read_back(opsweep, BLOCK.astype("f4"), version)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (2, 1, 2, 1, 3, 1, 2, 2)])
def test_ranks(opsweep, shape):
    read_back(opsweep, (np.arange(np.prod(shape), dtype="f4") + 2.5).reshape(shape).T)


def test_a_header_from_python_2(opsweep):
    np.save(opsweep.folder / "x.npy", BLOCK.astype("f4"))
    data = (opsweep.folder / "x.npy").read_bytes()
    (opsweep.folder / "x.npy").write_bytes(data.replace(b"(2, 3, 4), }   ", b"(2L, 3L, 4L), }"))
    opsweep("eval", "reshape", *REFERENCE)
    np.testing.assert_array_equal(np.load(opsweep.folder / "y.npy"), BLOCK.ravel())


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(3), "it holds float64; save x.astype(np.float32) instead"),
        (np.int64([1, 2**31, 1]), "element 1 is 2147483648, but int64 serves only for values that fit s32"),
        (np.ones(3, bool), "save float32, float16, int32"),
        (np.ones(3, "c8"), "save float32, float16, int32"),
        (np.array([{}, None]), "save float32, float16, int32"),
        (np.zeros(3, [("shape", "f4"), ("descr", "f4")]), "it holds records"),
        (np.ones((3, 0), "f4"), "every dimension must be at least 1"),
        (np.ones((1,) * 9, "f4"), "it has rank 9; the limit is 8"),
    ],
)
def test_an_array_that_cannot_be_used(opsweep, array, message):
    np.save(opsweep.folder / "x.npy", array)
    error = opsweep.error("eval", "reshape", *REFERENCE)
    assert error.startswith("opsweep: x.npy: ") and message in error and not (opsweep.folder / "y.npy").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "needs 96 bytes of data, and there are 95"),
        (lambda data: data[:40], "its header is cut short"),
        (lambda data: b"", "it is not a .npy file"),
        (lambda data: b"1.0,2.0,3.0,4.0\n", "it is not a .npy file"),
        (lambda data: data[:6] + b"\4" + data[7:], "it has .npy version 4"),
        (lambda data: data.replace(b"(2, 3, 4), }" + b" " * 19, b"(4611686018427387904, 4, 4), } "), "cut short"),
        (lambda data: data.replace(b"False", b"1    "), "fortran_order is neither True nor False"),
    ],
)
def test_a_damaged_file(opsweep, damage, message):
    np.save(opsweep.folder / "x.npy", BLOCK.astype("f4"))
    (opsweep.folder / "x.npy").write_bytes(damage((opsweep.folder / "x.npy").read_bytes()))
    assert message in opsweep.error("eval", "reshape", *REFERENCE)


def test_an_archive_or_no_file(opsweep):
    np.savez(opsweep.folder / "x.npz", BLOCK)
    assert "save one array with np.save" in opsweep.error("eval", "reshape", "--input", "x.npz")
    assert "cannot read x.npy: No such file" in opsweep.error("eval", "reshape", *REFERENCE)

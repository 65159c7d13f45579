"""Kernels, and memory that other libraries share."""

import gc
import struct
import weakref
from collections.abc import Callable

import atomlane as al
import jax
import numpy as np
import pytest
import torch

KERNELS = """
    kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }
    kernel void copy(global float *to, global const float *x) {
        to[get_global_id(0)] = x[get_global_id(0)];
    }
    kernel void increment(global float *to, global float *x) {
        to[get_global_id(0)] = x[get_global_id(0)] + 1;
    }
    kernel void twice(global float3 *x) { x[get_global_id(0)] *= 2; }
    typedef struct { int a; float b; } Pair;
    kernel void sums(global float *to, global const Pair *p, Pair q, float3 v, local float *room) {
        room[0] = p[1].b + q.a + v.z;
        to[get_global_id(0)] = room[0];
    }"""
EVERY_BACKEND = pytest.mark.parametrize("url", ["cpu://", "opencl://", "wgpu://"])


def test_a_buffer_goes_to_each_library_at_its_own_address() -> None:
    buffer = al.Device().arange(6, "float32").reshape((2, 3))
    array, tensor, other = (
        np.from_dlpack(buffer),
        torch.from_dlpack(buffer),
        jax.dlpack.from_dlpack(buffer),
    )
    assert {array.ctypes.data, tensor.data_ptr(), other.unsafe_buffer_pointer()} == {buffer.address}
    del buffer
    gc.collect()
    al.Device().zeros(6)
    assert array.tolist() == tensor.tolist() == other.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_buffer_comes_from_each_library_at_its_own_address() -> None:
    array, tensor, other = np.arange(5)[1:], torch.ones(2, 2), jax.numpy.arange(3)
    for theirs, address in [
        (array, array.ctypes.data),
        (tensor, tensor.data_ptr()),
        (other, other.unsafe_buffer_pointer()),
    ]:
        buffer = al.Device().from_dlpack(theirs)
        assert (buffer.address, buffer.tolist()) == (address, theirs.tolist())


def test_an_array_lives_as_long_as_its_buffer() -> None:
    device, array = al.Device(), np.ones(3)
    buffer, alive = device.from_dlpack(array), weakref.ref(array)
    unused = buffer.__dlpack__()
    del array, buffer
    assert alive() is not None
    del unused
    device.finish()
    assert alive() is None


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64", "float16", "float64"])
def test_each_type_and_an_empty_array_survive(dtype: str) -> None:
    for array in [np.array([[1, 127]], dtype), np.zeros((0, 3), dtype)]:
        back = np.from_dlpack(al.Device().upload(array))
        assert (back.dtype, back.shape, back.tolist()) == (array.dtype, array.shape, array.tolist())


def test_sharing_waits_for_a_launch_and_later_launches_wait_too() -> None:
    device = al.Device()
    buffer, scale = device.upload(np.ones(1 << 22, "float32")), device.build(KERNELS).scale
    scale(len(buffer), buffer, 2)
    array = np.from_dlpack(buffer)
    assert array[-1] == 2
    scale(len(buffer), buffer, 2)
    assert array[-1] == 4


@EVERY_BACKEND
def test_a_kernel_takes_arrays_tensors_structs_and_vectors(url: str) -> None:
    device = al.Device(url)
    program, array, tensor = device.build(KERNELS), np.ones(9, "float32"), torch.ones(4)
    program.scale(5, array[3:8], np.float32(2.5))
    program.scale([4], tensor, 3)
    assert (array.tolist(), tensor.tolist()) == ([1] * 3 + [2.5] * 5 + [1], [3] * 4)
    pairs, out = np.array([(0, 0), (1, 0.5)], "i4,f4"), device.zeros(1)
    program.sums(1, out, pairs.view("uint8"), struct.pack("if", 20, 0), [0, 0, 300], 1, group=1)
    assert np.asarray(out).tolist() == np.from_dlpack(out, device="cpu").tolist() == [320.5]


@EVERY_BACKEND
def test_one_array_can_be_both_input_and_output(url: str) -> None:
    increment, array = al.Device(url).build(KERNELS).increment, np.zeros(4, "float32")
    increment(3, array[1:], array[1:])
    assert array.tolist() == [0, 1, 1, 1]
    with pytest.raises(al.Error, match="`to` and `x` overlap"):
        increment(3, array[1:], array[:3])


@EVERY_BACKEND
def test_a_tensor_is_a_column_of_values(url: str) -> None:
    table, genes, values = al.Table(url), [al.Gene("a"), al.Gene("b")], torch.rand(2, 3)
    table.add(*genes)
    table.scatter("v", torch.tensor([1, 0]), values)
    assert torch.equal(torch.from_dlpack(table.gather("v", genes).to("cpu://")), values.flip(0))


def test_what_cannot_be_shared_is_refused() -> None:
    device, fixed = al.Device(), np.ones(4, "float32")
    program, fixed.flags.writeable = device.build(KERNELS), False
    program.copy(4, device.zeros(4), fixed)
    assert not np.from_dlpack(device.from_dlpack(fixed)).flags.writeable
    refusals: list[tuple[Callable[[], object], type[Exception], str]] = [
        (lambda: program.scale(4, fixed, 2), al.Error, "read-only"),
        (lambda: program.scale(4, device.from_dlpack(fixed)[1:], 2), al.Error, "read-only"),
        (lambda: device.from_dlpack(fixed).write([0] * 4), al.Error, "read-only"),
        (lambda: program.scale(2, np.ones(4, "float32")[::2], 2), BufferError, "contiguous"),
        (lambda: device.from_dlpack(np.ones((2, 2)).T), BufferError, "contiguous"),
        (lambda: device.from_dlpack(np.ones(2, "complex64")), BufferError, "integers or"),
        (lambda: program.twice(4, np.ones((4, 3), "float32")), al.Error, "fourth column"),
        (lambda: program.twice(4, device.zeros((4, 3))), al.Error, "fourth column"),
        (lambda: program.scale(4, np.ones(4), 2), al.Error, "`x`: wanted global float"),
        (lambda: program.scale(4, device.zeros(4)), al.Error, "takes 2 arguments"),
        (lambda: program.scale(4, device.zeros(4), "2"), TypeError, "`by`: wanted float"),
        (lambda: program.scales, AttributeError, "its kernels are: scale"),
        (lambda: np.from_dlpack(al.Device("opencl://").zeros(1)), BufferError, "no address"),
        (lambda: device.zeros(1) + device.zeros(1, "int32"), al.Error, "do not mix"),
        (lambda: device.arange(2) * 0.5, al.Error, "does not fit"),
        (lambda: device.zeros(1 << 60), MemoryError, "cannot allocate"),
    ]
    for call, error, words in refusals:
        with pytest.raises(error, match=words):
            call()
    assert fixed.tolist() == [1] * 4


def test_a_checked_kernel_and_a_bad_job_raise() -> None:
    program = al.Device().build(KERNELS, checked=True)
    with pytest.raises(al.Error, match="out of bounds"):
        program.scale(3, np.ones(2, "float32"), 2)
    with program.stream() as stream:
        stream.write("missing", 1)
        stream.write("scale", 1, torch.ones(1), 2)
    with pytest.raises(al.Error, match="no kernel `missing`"):
        stream.read()
    assert stream.read()[0].tolist() == [2]


def test_an_expression_keeps_its_shape_and_refuses_another() -> None:
    device, numbers = al.Device("cpu://"), np.arange(6.0).reshape(2, 3)
    x = device.upload(numbers)
    assert np.array_equal(np.asarray(x / x.sum() + x.reshape(6)), numbers / 15 + numbers)
    assert (float(x.sum()), x.fold_rows(3).eval().tolist()) == (15, [3, 12])
    with pytest.raises(al.Error, match=r"shapes \[2, 3\] and \[3, 2\] differ"):
        _ = (x + 1) * x.reshape((3, 2))
    with pytest.raises(TypeError, match="`upload` the array"):
        _ = x + numbers

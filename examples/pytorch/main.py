"""Runs an OpenCL C kernel on a PyTorch tensor, in PyTorch's own process.

cargo build --features cuda --example pytorch
python3 examples/pytorch/main.py target/debug/examples/libpytorch.so
"""

import ctypes
import sys

import torch

square = ctypes.CDLL(sys.argv[1]).square
square.argtypes = [ctypes.c_uint64, ctypes.c_size_t, ctypes.c_void_p]
square.restype = ctypes.c_bool

with torch.cuda.stream(torch.cuda.Stream()):
    for start in (0, 3):
        x = torch.rand(1 << 26, device="cuda")[start:]
        wanted = x * x
        if not square(x.data_ptr(), len(x), torch.cuda.current_stream().cuda_stream):
            sys.exit(1)
        assert torch.equal(x, wanted)
print("atomlane squared the tensors in place")

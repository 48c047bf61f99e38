"""The textures and surfaces that forms use, and the driver calls that make them."""

import ctypes
import math
import struct
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64
from dataclasses import dataclass

# The driver's number for each type of channel, and its bytes.
CHANNELS = {"u8": (1, 1), "u16": (2, 2), "u32": (3, 4), "s8": (8, 1), "s16": (9, 2), "s32": (10, 4)}
CHANNELS |= {"f16": (0x10, 2), "f32": (0x20, 4), "unorm8x4": (0xC2, 1), "snorm16x2": (0xCA, 2)}
ADDRESSING = ["wrap", "clamp", "mirror", "border"]
SAMPLER_FLAGS = {"integer": 1, "normalized": 2, "srgb": 0x10, "trilinear": 0x20, "seamless": 0x40}
ARRAY_FLAGS = {"layered": 1, "surface": 2, "cube": 4, "gather": 8}
HOST, DEVICE, ARRAY = 1, 2, 3
PITCH_ALIGNMENT = 32


@dataclass(frozen=True)
class Image:
    """`flags` has names of both kinds of flag, and "linear" and "blended" for filtering within and between levels."""

    type: str
    channels: int
    size: tuple[int, ...]
    texels: Callable[[str, int, int], bytes]  # of a type, a count and a level
    flags: str = ""
    addressing: str = "clamp clamp clamp"
    memory: str = "array"  # or "mipmap", "linear" or "pitched"
    levels: int = 1
    lod: tuple[float, float, float] = (0, 0, 0)  # bias, least, most
    border: tuple[float, ...] = (0, 0, 0, 0)
    anisotropy: int = 0
    view: tuple[int, ...] = ()  # the fields of a CUDA_RESOURCE_VIEW_DESC

    def has(self, flag):
        return flag in self.flags.split()

    def bits(self, table):
        return sum(bit for flag, bit in table.items() if self.has(flag))

    @property
    def texel_bytes(self):
        return CHANNELS[self.type][1] * self.channels

    def extent(self, level=0):
        width, height, depth = (max(side, 1) for side in (*self.size, 0, 0)[:3])
        keeps_depth = self.has("layered") or self.has("cube")
        return max(width >> level, 1), max(height >> level, 1), depth if keeps_depth else max(depth >> level, 1)

    def content(self, level=0):
        return self.texels(self.type, math.prod(self.extent(level)) * self.channels, level)

    def side(self, kind, address):
        """One side of a CUDA_MEMCPY3D, with packed rows."""
        return [0, 0, 0, 0, kind, *(address if kind == each else 0 for each in (HOST, DEVICE, ARRAY)), 0]

    def copy(self, call, source, target, level=0):
        width, height, depth = self.extent(level)
        width *= self.texel_bytes
        fields = [*self.side(*source), width, height, *self.side(*target), width, height, width, height, depth]
        call("cuMemcpy3D_v2", struct.pack("25Q", *fields))

    def make_array(self, call):
        array, (number, _) = c_uint64(), CHANNELS[self.type]
        shape = struct.pack("3Q3I4x", *(*self.size, 0, 0)[:3], number, self.channels, self.bits(ARRAY_FLAGS))
        if self.memory == "mipmap":
            call("cuMipmappedArrayCreate", byref(array), shape, self.levels)
        else:
            call("cuArray3DCreate_v2", byref(array), shape)
        for level in range(self.levels):
            target, content = c_uint64(array.value), ctypes.create_string_buffer(self.content(level))
            if self.memory == "mipmap":
                call("cuMipmappedArrayGetLevel", byref(target), array, level)
            self.copy(call, (HOST, ctypes.addressof(content)), (ARRAY, target.value), level)
        return array.value, struct.pack("2Q", self.memory == "mipmap", array.value)

    def make_linear(self, call):
        address, (number, _), (width, height, _) = c_uint64(), CHANNELS[self.type], self.extent()
        row, content = width * self.texel_bytes, self.content()
        pitch = (row // PITCH_ALIGNMENT + 1) * PITCH_ALIGNMENT
        padded = b"".join(content[at : at + row].ljust(pitch, b"\x55") for at in range(0, len(content), row))
        call("cuMemAlloc_v2", byref(address), c_size_t(len(padded)))
        call("cuMemcpyHtoD_v2", address, padded, c_size_t(len(padded)))
        if self.memory == "linear":
            return 0, struct.pack("2Q2IQ", 2, address.value, number, self.channels, row)
        return 0, struct.pack("2Q2I3Q", 3, address.value, number, self.channels, width, height, pitch)

    def make(self, call):
        """The handle that kernels get, and that of the array."""
        array, resource = self.make_linear(call) if self.memory in ("linear", "pitched") else self.make_array(call)
        handle, resource = c_uint64(), resource.ljust(144, b"\0")
        if self.has("surface"):
            call("cuSurfObjectCreate", byref(handle), resource)
            return handle, array
        modes = [ADDRESSING.index(mode) for mode in self.addressing.split()]
        filtering = [self.has("linear"), self.bits(SAMPLER_FLAGS), self.anisotropy, self.has("blended")]
        sampler = struct.pack("7I7f48x", *modes, *filtering, *self.lod, *self.border)
        view = struct.pack("4Q4I64x", *self.view) if self.view else None
        call("cuTexObjectCreate", byref(handle), resource, sampler, view)
        return handle, array

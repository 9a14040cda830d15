"""Tells the CUDA backend where NVIDIA's wheels are. It loads a library only when a job needs it."""

import os
import sys
from pathlib import Path

VARIABLE = "TENON_CUDA_LIBRARY_PATH"
# A machine with a driver has one of these. The last is that of Windows' subsystem for Linux.
DRIVER_FILES = ("/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg")
# From CUDA 13, NVRTC and cuBLAS share a folder such as cu13. Before, each had its own.
_FOLDERS = ("cu[0-9]*", "cuda_nvrtc", "cublas", "cudnn")


def offer_wheels() -> None:
    if VARIABLE in os.environ or not any(map(os.path.exists, DRIVER_FILES)):
        return
    packages = [Path(entry, "nvidia").absolute() for entry in sys.path if isinstance(entry, str)]
    folders = [
        str(folder)
        for package in packages
        if os.path.isdir(package)
        for name in _FOLDERS
        for folder in sorted(package.glob(f"{name}/lib"))
    ]
    if folders:
        os.environ[VARIABLE] = os.pathsep.join(folders)

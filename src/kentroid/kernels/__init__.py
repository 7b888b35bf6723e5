"""Compiled code only. Kernels are serial and release the GIL; engines supply the threads."""

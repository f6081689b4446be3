"""The stepping loop: Numba code that calls FMUs and compiled components by address, without the GIL.

Everything here works on plain records and raw addresses, which Python allocates and keeps alive. So the
machine code holds nothing that is particular to an FMU or a process, and is compiled once per machine.
"""

"""Functions, lines and inlined frames from a PDB, in the layouts of Microsoft's cvinfo.h. purepdb gives the streams.

We read them because no other reader will do. llvm-symbolizer misses many of MSVC's inlined frames, crashes after
/LTCG:INCREMENTAL and refuses some of GNU ld's PDBs. purepdb gives inlined code no lines, lists no cold code, and takes
five times as long to say whether it skipped a function as to list them all.
"""

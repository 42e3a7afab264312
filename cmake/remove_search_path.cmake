# A script that takes DT_RPATH and DT_RUNPATH out of PROGRAM. The linker has no option that undoes an earlier -rpath.
file(RPATH_REMOVE FILE "${PROGRAM}")

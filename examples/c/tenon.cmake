# A toolchain file that builds any C or C++ project for another machine with tenon-cc, which must be on the PATH.
set(TENON_TRIPLE powerpc64le-linux-gnu CACHE STRING "The triple to compile for")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENON_TRIPLE)
set(CMAKE_SYSTEM_NAME Linux)
# The processor as `uname -m` spells it there.
string(REGEX REPLACE "-.*" "" CMAKE_SYSTEM_PROCESSOR "${TENON_TRIPLE}")
string(REPLACE powerpc ppc CMAKE_SYSTEM_PROCESSOR "${CMAKE_SYSTEM_PROCESSOR}")
set(CMAKE_C_COMPILER tenon-cc)
set(CMAKE_ASM_COMPILER tenon-cc)
# This is tenon-c++, under the name that every way of installing gives it.
set(CMAKE_CXX_COMPILER tenon-cxx)
foreach(language C CXX ASM)
    set(CMAKE_${language}_COMPILER_TARGET ${TENON_TRIPLE})
endforeach()

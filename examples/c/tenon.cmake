# A toolchain file for any C or C++ project: clang optimizes and links, and host generates the code.
set(TENON_TRIPLE powerpc64le-linux-gnu CACHE STRING "The triple to compile for")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENON_TRIPLE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
foreach(language C CXX)
    set(CMAKE_${language}_COMPILER_TARGET ${TENON_TRIPLE})
    set(CMAKE_${language}_COMPILE_OBJECT
        "<CMAKE_${language}_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -emit-llvm -c <SOURCE> -o <OBJECT>.bc"
        "host -O2 -filetype=obj <OBJECT>.bc -o <OBJECT>")
endforeach()

get_filename_component(_tenon_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET tenon::tenon)
    add_library(tenon::tenon SHARED IMPORTED)
    set_target_properties(tenon::tenon PROPERTIES
        IMPORTED_LOCATION "${_tenon_prefix}/lib/libtenon.so.1"
        IMPORTED_SONAME libtenon.so.1
        INTERFACE_INCLUDE_DIRECTORIES "${_tenon_prefix}/include")
endif()
unset(_tenon_prefix)

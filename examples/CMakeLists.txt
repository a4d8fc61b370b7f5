add_subdirectory(c)
add_subdirectory(cpp)
add_subdirectory(xor)

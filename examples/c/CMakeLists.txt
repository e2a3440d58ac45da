cmake_minimum_required(VERSION 3.20)
project(primes C)
add_executable(primes main.c primes.c)

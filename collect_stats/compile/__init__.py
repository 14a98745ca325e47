"""Running the compiler: processes, the cache, a cluster, and CMake projects."""

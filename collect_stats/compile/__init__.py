"""Running the compiler: jobs go through a pipeline, by way of a cache, here or on a cluster."""

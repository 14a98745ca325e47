"""Running the compiler: specs go through a pipeline, by way of a cache, here or on a cluster."""

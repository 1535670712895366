"""Running many independent tasks in other processes, here or on a cluster, where any of them may fail or crash."""

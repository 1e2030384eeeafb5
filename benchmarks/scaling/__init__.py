"""skspk through each of its interfaces, on small, large and oddly shaped inputs."""

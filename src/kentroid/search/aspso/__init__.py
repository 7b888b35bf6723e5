"""A pipeline that finds k and the centers, inspired by that of Mao, Gan and Liao."""

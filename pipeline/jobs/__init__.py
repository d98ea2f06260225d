"""Whole datasets: finding what is left to do, doing it on threads, processes or a cluster, and keeping the books."""

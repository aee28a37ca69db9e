"""OpenVINO on the CPU: the executed graph and its counters."""

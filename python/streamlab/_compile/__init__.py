"""This package is the backend of torch.compile, which puts Inductor's graphs on streams."""

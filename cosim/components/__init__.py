"""The components that come with the master. All but `python` run inside the compiled loop."""

"""Running FMUs in another process, so that their crashes and hangs become errors."""

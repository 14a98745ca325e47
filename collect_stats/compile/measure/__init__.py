"""Running a compile, and finding what it cost."""

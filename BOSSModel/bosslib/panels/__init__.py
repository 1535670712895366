"""The modules' panels. They are written for Slicer's PythonQt, in which Qt properties are attributes."""

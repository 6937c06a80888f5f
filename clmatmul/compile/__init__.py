"""From a template to source code and assembly. Nothing here needs a live device."""

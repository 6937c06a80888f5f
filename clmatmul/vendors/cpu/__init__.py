"""CPUs of any make."""

from clmatmul.core.vendor import Vendor
from clmatmul.vendors.cpu import meter, pocl, tiles

VENDOR = Vendor(tiles=tiles.TILES, assembly=pocl.assembly, meter=meter.open_meter)

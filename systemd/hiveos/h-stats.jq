# Turns `reaperd status --json` into Hive's stats. $hive has Hive's own readings, for those that reaperd lacks.

# The bus of an address such as 0000:0a:00.0 or 0a:00.0, in decimal.
def bus: split(":")[-2] | ascii_downcase | explode | reduce .[] as $c (0; 16 * . + $c - (if $c > 57 then 87 else 48 end));

def from_hive($key; $wanted):
  [($hive.busids // []) | to_entries[] | select((.value | bus?) == $wanted) | $hive[$key][.key] | tonumber?][0] // 0;

.algorithm as $algorithm
| [.devices[] | select(.state != "missing" and .state != "disabled") | .bus = (if .pci then .pci | bus else null end)] as $cards
| {
    hs: [$cards[] | if .algorithm == $algorithm then .hashrate.last_10s else 0 end],
    hs_units: "hs",
    temp: [$cards[] | .celsius // from_hive("temp"; .bus) | floor],
    fan: [$cards[] | .fan_percent // from_hive("fan"; .bus)],
    bus_numbers: [$cards[].bus],
    uptime: (.uptime_seconds | floor),
    ver: .version,
    ar: [.shares.accepted, .shares.rejected],
    algo: ($algorithm // .pools[0].algorithm)
  }

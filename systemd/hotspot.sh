#!/bin/sh
# usage: hotspot.sh CONNECTIONS_FOLDER BOOT_FOLDER
# Makes the hotspot's name and password, once for each board: copies of an SD card get their own.
set -eu
umask 077
profile=$1/haulcam-hotspot.nmconnection
note=$2/haulcam-wifi.txt
board=$({ cat /proc/device-tree/serial-number || cat /etc/machine-id || :; } 2>/dev/null | sha256sum | cut -c 1-12)

# No letter that can be taken for another: it is copied from a label.
random() { LC_ALL=C tr -dc 'a-hjkmnp-z2-9' </dev/urandom 2>/dev/null | head -c "$1"; }
value() { sed -n "s/^$1=//p" "$profile"; }

if ! grep -qsx "# board $board" "$profile"; then
    cat >"$1/.haulcam-hotspot" <<END
# board $board
[connection]
id=haulcam-hotspot
uuid=5d0c7e0a-6f0b-4d53-9a44-6861756c6361
type=wifi
interface-name=wlan0
autoconnect-priority=100
autoconnect-retries=0

[wifi]
mode=ap
band=bg
ssid=haulcam-$(random 4)

[wifi-security]
key-mgmt=wpa-psk
proto=rsn;
pairwise=ccmp;
group=ccmp;
# The Pi's radio does not start an access point with protected management frames.
pmf=1
psk=$(random 4)-$(random 4)-$(random 4)

[ipv4]
method=shared
address1=10.42.0.1/24
# Phones reach the unit, and never its modem.
routing-rule1=priority 100 from 0.0.0.0/0 iif wlan0 type prohibit

[ipv6]
method=disabled
END
    sync "$1/.haulcam-hotspot"
    mv "$1/.haulcam-hotspot" "$profile"
fi
text=$(printf 'Wi-Fi: %s\nPassword: %s\nPage: http://10.42.0.1/' "$(value ssid)" "$(value psk)")
if [ -d "$2" ] && [ "$text" != "$(cat "$note" 2>/dev/null)" ]; then
    echo "$text" >"$note"
    sync "$note"
fi

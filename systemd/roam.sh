#!/bin/sh
# usage: roam.sh visit|return FLAG
# Lends the radio to a known network for as long as FLAG exists. haulcam-roam.service runs it.
set -eu
export LC_ALL=C
flag=$2
left=$RUNTIME_DIRECTORY/left
hotspot=haulcam-hotspot
join_s=${HAULCAM_JOIN_S:-45}

joined() { nmcli --terse --fields DEVICE,STATE device | grep -qx wlan0:connected; }

if [ "$1" = return ]; then
    rm -f "$flag"
    [ -e "$left" ] || exit 0
    for _ in 1 2 3 4 5; do
        nmcli --wait 40 connection up id $hotspot && exit 0
        sleep 2
    done
    # This clears NetworkManager's note that the hotspot was taken down by hand.
    exec nmcli connection modify --temporary id $hotspot connection.autoconnect yes
fi

# Someone may be installing over Wi-Fi: the radio is lent only by the hotspot.
nmcli --get-values NAME connection show --active | grep -qx $hotspot || exit 0
[ "$(nmcli --get-values TYPE connection show | grep -cx 802-11-wireless)" -gt 1 ] || exit 0

touch "$left"
# NetworkManager now joins a known network by itself, if one is in range.
nmcli connection down id $hotspot
nmcli device wifi rescan ifname wlan0 || :
waited_s=0
until joined; do
    [ -e "$flag" ] && [ $waited_s -lt "$join_s" ] || exit 0
    sleep 1
    waited_s=$((waited_s + 1))
done
echo "Joined a known network."
while [ -e "$flag" ] && joined; do
    sleep 3
done

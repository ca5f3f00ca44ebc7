#!/usr/bin/env bash
# Runs inside the virtual machine that in_vm.sh makes.
[ "$(systemd-detect-virt)" = qemu ] && [ -f /etc/stand-in-camera.json ] || exit 1
data=/var/lib/haulcam
failed=0

# Waits for a command to succeed: emulation is slow.
check() {
    local name=$1 deadline=$((SECONDS + 400))
    until eval "$2" >/dev/null 2>&1; do
        if [ $SECONDS -gt $deadline ]; then
            echo "FAILED: $name"
            failed=1
            return
        fi
        sleep 3
    done
    echo "passed: $name"
}
said() { journalctl --unit "$1" --output cat | grep -q "$2"; }
property() { systemctl show --value --property "$2" "$1"; }

# shellcheck disable=SC2016,SC2034
{
    check "numpy is apt's" '/opt/haulcam/bin/python -c "import numpy, simplejpeg; print(numpy.__file__)" | grep ^/usr/lib'
    check "the counter is ready" 'systemctl is-active haulcam-count'
    check "it is not root" '[ "$(stat -c %U /proc/"$(property haulcam-count MainPID)")" = haulcam ]'
    check "the sender is ready" 'systemctl is-active haulcam-sync'
    check "the boot partition names the owner" 'grep "now obeys" /boot/firmware/haulcam/results/*.txt'
    check "and changes the settings" 'grep Puffin $data/settings.toml'
    # Plugged in again, now that the unit has an owner.
    check "the stick is let go" '! findmnt /dev/sda && [ -z "$(systemctl list-jobs --no-legend "haulcam-*")" ]'
    port=$(basename "$(echo /sys/bus/usb/drivers/usb-storage/*:*)")
    echo "$port" >/sys/bus/usb/drivers/usb-storage/unbind
    sleep 5
    echo "$port" >/sys/bus/usb/drivers/usb-storage/bind
    check "the stick's model is installed" 'grep models/card- $data/settings.toml'
    check "its records are exported" 'said "haulcam-card@*" "are exported"'
    check "the stick is unmounted" '! findmnt --list | grep /media/haulcam'
    check "the counter takes the model up" 'grep on_probation\":true /run/haulcam/live.json'
    check "NetworkManager has the network" 'nmcli -g 802-11-wireless.ssid connection show "$(nmcli -g NAME connection | grep haulcam- | grep -v hotspot)" | grep -F "Quay [1]"'
    check "and the unit no longer has" '[ ! -e $data/wifi.json ]'
    check "an animal is counted" 'said haulcam-count Counted'
    check "the deck page shows it" 'python3 -c "import urllib.request as web; print(web.urlopen(\"http://127.0.0.1/\").read())" | grep /pictures/'
    check "NetworkManager has the hotspot" 'nmcli -g 802-11-wireless.mode connection show haulcam-hotspot | grep -x ap && grep Password /boot/firmware/haulcam-wifi.txt'
    touch /run/haulcam/roam.wanted
    check "a visit with no radio ends at once" '[ ! -e /run/haulcam/roam.wanted ] && ! systemctl is-failed haulcam-roam'
    check "a clip is kept" 'ls $data/clips/*.mp4'
    check "the sender reaches the broker" 'said haulcam-sync "Sending to" && grep -a "New client" /var/log/mosquitto/mosquitto.log'
    check "neither has needed a restart" '[ "$(property haulcam-count NRestarts)$(property haulcam-sync NRestarts)" = 00 ]'
    check "the hardware watchdog is armed" '[ "$(systemctl show --value --property RuntimeWatchdogUSec)" = 14s ] && ls -l /proc/1/fd | grep watchdog'
    haulcam doctor --data $data
    before=$(cat $data/unit.json $data/settings.toml)
    check "the installer runs again, offline" /src/systemd/install.sh
    check "and keeps the unit" '[ "$before" = "$(cat $data/unit.json $data/settings.toml)" ]'
    kill -STOP "$(property haulcam-count MainPID)"
    check "the watchdog restarts a frozen counter" 'said haulcam-count "Watchdog timeout" && [ "$(property haulcam-count NRestarts)" -gt 0 ]'
    check "which is not blamed on the model" 'systemctl is-active haulcam-count && grep models/card- $data/settings.toml'
    for _ in 1 2 3 4 5 6 7; do
        until [ "$(property haulcam-count MainPID)" != 0 ]; do sleep 1; done
        systemctl kill --signal KILL haulcam-count
        sleep 1
    done
    check "restarts never give up" 'systemctl is-active haulcam-count'
}
systemd-analyze security --no-pager | grep haulcam
if [ $failed = 0 ]; then echo "ALL CHECKS PASSED"; else journalctl --unit 'haulcam-*' --no-pager; fi

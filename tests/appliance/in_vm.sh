#!/usr/bin/env bash
# Installs haulcam in a fresh Debian, boots it in QEMU, and checks the units under a real systemd.
# As root, on x86-64: tests/appliance/in_vm.sh WORK_FOLDER [bookworm|trixie]
# Needs mmdebstrap, qemu-system-x86, dosfstools, mtools, and haulcam on the PATH.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(realpath --canonicalize-missing "$1")
suite=${2:-bookworm}
base=$work/base-$suite root=$work/root-$suite
mkdir -p "$work"
cd "$work"

inside() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork sh -c 'mount -t proc proc "$0/proc" && exec chroot "$0" "$@"' \
        "$root" env -i PATH=/usr/sbin:/usr/bin PIP_CERT=/etc/host.crt "$@"
}

[ -d "$base" ] || mmdebstrap --variant=apt --include=systemd-sysv,udev,dbus,kmod,ca-certificates \
    --include=linux-image-amd64,python3-venv,python3-numpy,mosquitto "$suite" "$base"
rm -rf "$root" keys boot stick
cp -a "$base" "$root"
cp /etc/hosts /etc/resolv.conf "$root/etc/"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host.crt"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
mkdir -p "$root/src" "$root/boot/firmware"
git -C "$here/../.." ls-files -z --cached --others --exclude-standard |
    tar -C "$here/../.." --null -T - -c | tar -C "$root/src" -x

# Debian has no picamera2. Like the real one, the stand-in needs a simplejpeg built for apt's numpy.
package=$root/tmp/picamera2 modules=/tmp/picamera2/usr/lib/python3/dist-packages
mkdir -p "$package/DEBIAN" "$root$modules"
cp "$here"/standins/camera/*.py "$root$modules"
echo "import simplejpeg" >>"$root$modules/picamera2.py"
inside python3 -m venv /tmp/pip
inside /tmp/pip/bin/pip install --quiet --no-deps --target $modules \
    "simplejpeg$([ "$suite" = trixie ] || echo "==1.7.2")"
printf '%s\n' "Package: python3-picamera2" "Version: 0" "Architecture: all" "Maintainer: none" \
    "Description: a stand-in" >"$package/DEBIAN/control"
inside sh -c 'dpkg-deb --build /tmp/picamera2 && dpkg --install /tmp/picamera2.deb'

inside /src/systemd/install.sh

haulcam keys --out keys
haulcam simulate table --out "$root/opt/scene.mp4" --animals 2
echo '{"video": "/opt/scene.mp4", "speed": 0.07}' >"$root/etc/stand-in-camera.json"
printf '[camera]\nwidth = 384\nheight = 216\n' >>"$root/var/lib/haulcam/settings.toml"
echo 'vessel = "Puffin"' >settings.toml
haulcam card boot --key keys/owner.key --settings settings.toml
echo "harbour; password" | haulcam card stick/updates --key keys/owner.key --model crustaceans \
    --wifi "Quay [1]" --export --unit "$root"/var/lib/haulcam/unit-*.unit
for disk in boot stick; do
    rm -f $disk.img
    mkfs.vfat -C $disk.img 32768
    mcopy -s -i $disk.img $disk/* ::
done
echo "/dev/vdb /boot/firmware vfat defaults 0 0" >"$root/etc/fstab"
cat >"$root/etc/systemd/system/check.service" <<END
[Unit]
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=oneshot
ExecStart=/src/tests/appliance/in_vm_checks.sh
StandardOutput=file:/dev/ttyS0
END
rm -f root.img
mkfs.ext4 -q -d "$root" root.img 4G

# numpy crashes on QEMU 7's emulation of AVX2, so the processor is one without.
# On a busy host the guest stalls for longer than its watchdog allows, so that only says so.
timeout 60m qemu-system-x86_64 -accel tcg -cpu Nehalem -m 512 -nographic -nic none -no-reboot \
    -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
    -append "root=/dev/vda rw console=ttyS0 quiet systemd.wants=check.service
             systemd.mask=serial-getty@ttyS0.service systemd.default_device_timeout_sec=600" \
    -drive file=root.img,format=raw,if=virtio -drive file=boot.img,format=raw,if=virtio \
    -device i6300esb -watchdog-action debug \
    -device qemu-xhci -drive file=stick.img,format=raw,if=none,id=stick \
    -device usb-storage,drive=stick,removable=on </dev/null | tee console.log
grep -q "ALL CHECKS PASSED" console.log

package guest

import (
	"os"
	"regexp"
	"strings"
)

const qemu = "qemu-system-x86_64"

// qemuArgs describe the machine. Its first serial port is the console, and its
// second writes the guest's notices to standard output. What it writes to its
// disk and its firmware's variables lasts through reboots, but not in the cache.
func qemuArgs(disk image, share, console string) []string {
	processor := []string{"-accel", "kvm", "-cpu", "host", "-smp", "2"}
	if !HasKVM() {
		// The kernel crashes on QEMU 7.2's emulation of cx16.
		processor = []string{"-accel", "tcg,tb-size=512", "-cpu", "Nehalem,-cx16", "-smp", "1"}
	}
	return append(processor,
		"-machine", "q35", "-m", "1536", "-nodefaults", "-display", "none",
		"-drive", "if=pflash,format=raw,readonly=on,file="+escape(disk.path("firmware.fd")),
		"-drive", "if=pflash,format=raw,snapshot=on,file="+escape(disk.path("variables.fd")),
		"-drive", "if=none,id=disk,format=raw,snapshot=on,file="+escape(disk.path("disk.img")),
		"-device", "virtio-blk-pci,drive=disk,bootindex=0",
		"-drive", "if=none,id=share,format=raw,readonly=on,file=fat:"+escape(share),
		"-device", "virtio-blk-pci,drive=share",
		"-netdev", "user,id=net,ipv6=off,hostfwd=tcp:"+shellAddress+"-10.0.2.15:2222",
		"-device", "virtio-net-pci,netdev=net,romfile=",
		"-device", "virtio-rng-pci",
		"-serial", "file:"+console, "-serial", "stdio",
	)
}

// escape keeps a comma in a path from ending the option.
func escape(path string) string { return strings.ReplaceAll(path, ",", ",,") }

// HasKVM reports whether the guest runs on KVM, and not under emulation. QEMU
// cannot be left to choose: on a CPU with no hardware virtualization, /dev/kvm
// may open and then fail to run the firmware.
func HasKVM() bool {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	cpus, err := os.ReadFile("/proc/cpuinfo")
	return err == nil && regexp.MustCompile(`(?m)^flags.* (vmx|svm)\b`).Match(cpus)
}

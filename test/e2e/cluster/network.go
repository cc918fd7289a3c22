package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/rota/rota/test/e2e/command"
)

// gateway is the sandbox's own address on the nodes' bridge. No route leads out.
const gateway = "10.77.0.1"

func (n *Node) address() string   { return fmt.Sprintf("10.77.0.%d", 10+n.number) }
func (n *Node) podSubnet() string { return fmt.Sprintf("10.244.%d.0/24", n.number) }

func createNetwork() error {
	// This setting belongs to the sandbox's network namespace.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644); err != nil {
		return err
	}
	return ip("",
		"link set lo up",
		"link add nodes address 02:00:00:00:00:01 type bridge", // or its address would change with its ports
		"address add "+gateway+"/24 dev nodes",
		"link set nodes up",
	)
}

func removeNetwork() error { return ip("", "link delete nodes") }

// plugIn makes a network namespace for one boot, so that no iptables or CNI
// state survives. The MAC address stays, as the neighbours remember it.
func (n *Node) plugIn() error {
	if err := ip("",
		"netns add "+n.Name,
		fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:01:%02x netns %[1]s", n.Name, n.number),
		"link set dev "+n.Name+" master nodes up",
		"route replace "+n.podSubnet()+" via "+n.address(),
	); err != nil {
		return err
	}
	return ip(n.Name,
		"link set lo up",
		"address add "+n.address()+"/24 dev eth0",
		"link set eth0 up",
		"route add default via "+gateway,
	)
}

func (n *Node) unplug() error { return ip("", "link delete dev "+n.Name, "netns delete "+n.Name) }

// ip runs commands in a node's network namespace, or with none named in the sandbox's.
func ip(namespace string, commands ...string) error {
	args := []string{"-batch", "-"}
	if namespace != "" {
		args = append([]string{"-netns", namespace}, args...)
	}
	cmd := exec.Command("ip", args...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	_, err := command.Output(cmd)
	return err
}

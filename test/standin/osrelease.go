package standin

import "fmt"

// OSRelease is the os-release file of a Flatcar host that runs this version.
func OSRelease(version string) string {
	return fmt.Sprintf(`NAME="Flatcar Container Linux by Kinvolk"
ID=flatcar
ID_LIKE=coreos
VERSION=%[1]s
VERSION_ID=%[1]s
PRETTY_NAME="Flatcar Container Linux by Kinvolk %[1]s (Oklo)"
`, version)
}

// The main lines of other systems' os-release files, for Config.OSRelease.
const (
	Debian = `PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
NAME="Debian GNU/Linux"
VERSION_ID="12"
VERSION="12 (bookworm)"
ID=debian
`
	RHEL = `NAME="Red Hat Enterprise Linux"
VERSION="9.4 (Plow)"
ID="rhel"
ID_LIKE="fedora"
VERSION_ID="9.4"
PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"
`
	ContainerOptimizedOS = `NAME="Container-Optimized OS"
ID=cos
PRETTY_NAME="Container-Optimized OS from Google"
VERSION=117
VERSION_ID=117
`
)

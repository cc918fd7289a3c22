// Command idler is the program of e2e's pod sandboxes and apps. It ends at
// SIGTERM, and until then listens on the address that it is given, if any.
package main

import (
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if len(os.Args) > 1 {
		go serve(os.Args[1])
	}
	<-stop
}

func serve(address string) {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_ = conn.Close() // the probe has its answer
		}
	}
	log.Fatal(err)
}

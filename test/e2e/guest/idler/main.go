// Command idler is the program of e2e's pod sandboxes, apps and Jobs. It ends at SIGTERM. Until then it
// listens on the address that it is given, if any, and answers each connection with its host name.
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	linger := flag.Duration("linger", 0, "go on serving for this long after SIGTERM, while proxies learn of it")
	job := flag.Bool("job", false, "succeed after the first connection, and fail at SIGTERM")
	flag.Parse()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if flag.NArg() == 0 {
		<-stop
		return
	}
	name, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		<-stop
		if *job {
			log.Fatal("stopped before the end")
		}
		time.Sleep(*linger)
		_ = listener.Close() // The loop below finishes the answer that it has begun.
	}()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		// A probe hangs up without reading, so neither error matters.
		_, _ = conn.Write([]byte(name))
		_ = conn.Close()
		if *job {
			return
		}
	}
}

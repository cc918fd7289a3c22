// Command caller calls a Service of idlers ten times a second, each time on a new connection.
//
//	caller ADDRESS FILE
//
// It creates FILE once the Service has answered, and counts calls from then until FILE is removed. It
// prints a line for each call: "ok" and the pod that answered, or "failed", the time and the error.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"time"
)

const (
	interval = 100 * time.Millisecond
	timeout  = 2 * time.Second
	// These bound the two loops, in case the test is no longer there to end them.
	mostTrials = 300
	mostCalls  = 6000
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: caller ADDRESS FILE")
	}
	address, file := os.Args[1], os.Args[2]
	if err := awaitAnswer(address); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		log.Fatal(err)
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ticks := time.Tick(interval)
	for range mostCalls {
		at := <-ticks
		if _, err := os.Stat(file); err != nil {
			return
		}
		// A call that hangs must not hold the next ones back.
		calls.Go(func() {
			if pod, err := call(address); err != nil {
				fmt.Println("failed", at.Format("15:04:05.000"), err)
			} else {
				fmt.Println("ok", pod)
			}
		})
	}
}

func awaitAnswer(address string) (err error) {
	ticks := time.Tick(interval)
	for range mostTrials {
		if _, err = call(address); err == nil {
			break
		}
		<-ticks
	}
	return err
}

func call(address string) (pod string, _ error) {
	conn, err := net.DialTimeout("tcp", address, timeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	if err == nil && len(answer) == 0 {
		err = errors.New("the answer is empty")
	}
	return string(answer), err
}

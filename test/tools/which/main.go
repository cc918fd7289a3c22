// Command which prints the path of each named tool, and installs it if need be.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/rota/rota/test/tools"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: which TOOL...")
		os.Exit(2)
	}
	for _, name := range os.Args[1:] {
		path, err := tools.Find(context.Background(), tools.Tool(name))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}

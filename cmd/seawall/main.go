// Command seawall checks, explains and drills a policy, and operates a running client.
package main

import "github.com/seawall/seawall/cmd"

func main() { cmd.Main() }

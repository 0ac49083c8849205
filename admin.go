package seawall

import "net/http"

// AdminHandler returns the admin API and the dashboard, for an application that
// serves them itself:
//
//	mux.Handle("/seawall/", http.StripPrefix("/seawall", client.AdminHandler()))
//
// It asks for the token of the policy's admin block, where listen = "" opens no
// port. Without a token it answers only requests from this machine.
func (c *Client) AdminHandler() http.Handler { return c.admin.Handler() }

// AdminAddr returns where the admin block listens, with the port that was chosen
// for a 0. It is "" if nothing does.
func (c *Client) AdminAddr() string { return c.admin.Addr() }

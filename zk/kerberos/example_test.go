package kerberos_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zk/kerberos"
)

func Example() {
	ctx := context.Background()
	login, err := kerberos.FromKeytab("billing@EXAMPLE.COM", "/etc/billing/billing.keytab")
	if err != nil {
		log.Fatal(err)
	}
	// Each server must prove that it is zookeeper/<its name as written here>.
	c, err := zk.Connect(ctx, "zk1.example.com,zk2.example.com", zk.WithSASL(login))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	fmt.Println(c.WhoAmI(ctx))
}

func ExampleFromTicketCache() {
	// The tickets of whoever ran kinit, for servers that share one principal.
	login, err := kerberos.FromTicketCache("", kerberos.WithService("zookeeper/ensemble"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(login.Principal())
}

package main

func Example() {
	main()
	// Output:
	// origin    Hello, Ada
	// origin    Hello, Grace
	// fallback  Hello, whoever you are (chaos: failed on purpose)
	// origin    Hello, Rob
}

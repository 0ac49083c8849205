endpoint "greeting" {
  chaos { every = 3 }
  fallback { value = "Hello, whoever you are" }
}

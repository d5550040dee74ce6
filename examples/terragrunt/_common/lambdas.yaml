commonlambdas:
  # No source_path, so it gets a placeholder.
  - function_name: test-function
    create_package: false
    description: A function whose code is deployed later
    handler: lambda_handler
    runtime: python3.9
    memory_size: 128

  - function_name: orders
    description: Accepts orders
    handler: app.handler
    runtime: python3.13
    source_path: functions/orders
    memory_size: 256
    options:
      architectures: [arm64]
      timeout: 10

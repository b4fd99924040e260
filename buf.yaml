version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The services are called Bus and Admin.
  except: [SERVICE_SUFFIX]

version: v2
lint:
  use: [STANDARD]
  # Enum values are what --json prints: CUDA, not BACKEND_CUDA.
  except: [ENUM_VALUE_PREFIX]
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [preheat/internal]
breaking:
  # WIRE_JSON would let an RPC go, or a field that scripts read from --json.
  use: [FILE]
  # Messages between our own processes are free to change. Release 0.1.0 had them in v1.
  ignore:
    - preheat/internal
    - preheat/v1/check.proto
    - preheat/v1/compiler.proto
    - preheat/v1/courier.proto
    - preheat/v1/examination.proto
    - preheat/v1/helper.proto
    - preheat/v1/keeper.proto

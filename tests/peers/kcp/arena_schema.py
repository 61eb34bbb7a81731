"""The messages of proto/arena.proto for Google's protobuf.

They are described a second time here, so that a misreading of the .proto files would show.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

DESCRIPTOR = """
name: "arena.proto" syntax: "proto3"
message_type { name: "Vector"
  field { name: "x" number: 1 type: TYPE_SINT32 }
  field { name: "z" number: 2 type: TYPE_SINT32 } }
message_type { name: "Device"
  field { name: "model" number: 1 type: TYPE_STRING }
  field { name: "screen" number: 2 type: TYPE_INT32 label: LABEL_REPEATED } }
message_type { name: "Enter"
  field { name: "ticket" number: 1 type: TYPE_STRING }
  field { name: "device" number: 2 type: TYPE_MESSAGE type_name: ".Device" } }
message_type { name: "Welcome"
  field { name: "avatar" number: 1 type: TYPE_FIXED64 }
  field { name: "spawn" number: 2 type: TYPE_MESSAGE type_name: ".Vector" } }
message_type { name: "Entered" oneof_decl { name: "outcome" }
  field { name: "welcome" number: 1 type: TYPE_MESSAGE type_name: ".Welcome" oneof_index: 0 }
  field { name: "refusal" number: 2 type: TYPE_INT32 oneof_index: 0 } }
message_type { name: "Step"
  field { name: "avatar" number: 1 type: TYPE_FIXED64 }
  field { name: "to" number: 2 type: TYPE_MESSAGE type_name: ".Vector" }
  field { name: "facing" number: 3 type: TYPE_FLOAT } }
message_type { name: "Order" oneof_decl { name: "what" }
  field { name: "skill" number: 1 type: TYPE_UINT32 oneof_index: 0 }
  field { name: "purchase" number: 2 type: TYPE_STRING oneof_index: 0 } }
message_type { name: "Outcome"
  field { name: "code" number: 1 type: TYPE_INT32 }
  field { name: "detail" number: 2 type: TYPE_STRING } }
message_type { name: "Challenge"
  field { name: "nonce" number: 1 type: TYPE_BYTES } }
message_type { name: "BattleReady"
  field { name: "host" number: 1 type: TYPE_STRING }
  field { name: "port" number: 2 type: TYPE_UINT32 }
  field { name: "conv" number: 3 type: TYPE_UINT32 }
  field { name: "ticket" number: 4 type: TYPE_STRING } }
"""

MESSAGES: dict[str, Any] = message_factory.GetMessages(
    [text_format.Parse(DESCRIPTOR, descriptor_pb2.FileDescriptorProto())]
)

// Every kind of field that a schema can have.
module.exports = {
  "message Point": { "required double x": 1 },
  "connector.room.echo": {
    "message All": {
      "message Pair": { "required string key": 1, "required sInt32 value": 2 },
      "required int32 debt": 1,
      "optional uInt64 gold": 2,
      "optional bool alive": 3,
      "repeated sInt32 steps": 4,
      "repeated string tags": 5,
      "repeated Point path": 6,
      "obj Pair stock": 17,
    },
    "required All all": 1,
  },
};

module.exports = {
  ...require("./types"),
  moved: { "required string name": 1, "required float x": 2, "required float z": 3 },
  "connector.room.skill": { "optional uInt32 done": 1, "optional uInt32 code": 2 },
};

module.exports = {
  ...require("./types"),
  "connector.room.move": { "required float x": 1, "required float z": 2 },
  "connector.room.skill": { "required uInt32 id": 1 },
};

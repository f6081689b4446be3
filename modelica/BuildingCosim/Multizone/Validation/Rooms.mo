within BuildingCosim.Multizone.Validation;
model Rooms "Both test rooms side by side and unconnected, so that one FMU serves all cases"
  extends Ashrae140;
  input Real vdi_gain(unit = "W", start = 0) "Heat given off in the room of VDI 6007";
  Vdi6007 vdi(gain = vdi_gain);
end Rooms;

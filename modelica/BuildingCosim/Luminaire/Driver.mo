within BuildingCosim.Luminaire;
model Driver "A dimmable LED driver, whose power follows its output"
  parameter Real P_rated(unit = "W") "Power at full output";
  parameter Real P_standby(unit = "W") "Power when off";
  parameter Real linear(unit = "1") "0 for the DALI curve, 1 for a straight line";
  input Real level(unit = "1") "The DALI level over 254";
  input Real share_on(unit = "1") "Share of the lamps that is switched on";
  Real drive(unit = "1") "Share of full output";
  Real P(unit = "W") "Electric power";
protected
  constant Real growth = 3 * log(10) * 254 / 253 "Three decades from level 1 to level 254";
initial equation
  assert(P_standby >= 0 and P_standby <= P_rated, getInstanceName() + ": P_standby must lie between 0 and P_rated");
equation
  // DALI has no level between 0 (off) and 1 (0.1 %): a straight line joins them.
  drive = clamp(share_on, 0, 1) * noEvent(
    if level >= 1 then 1
    elseif linear > 0.5 then max(level, 0)
    elseif level > 1 / 254 then exp(growth * (level - 1))
    else 0.254 * max(level, 0));
  P = P_standby + (P_rated - P_standby) * drive;
end Driver;

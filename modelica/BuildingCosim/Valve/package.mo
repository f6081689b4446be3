within BuildingCosim;
package Valve "A control valve that feeds a heating or cooling coil"
end Valve;
